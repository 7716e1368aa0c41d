-- Adds to the crawl's counters. Counts are given as "fetched=1 cut:scope=3".
--include shard

-- Most pages have the same counts, so each text is read only once.
local times = {}

local function counters(counts, sign)
  times[counts] = (times[counts] or 0) + sign
end

savers[#savers + 1] = function()
  local sums = {}
  for counts, factor in pairs(times) do
    for name, count in string.gmatch(counts, '([^ =]+)=(%S+)') do
      local into = shard[name] and shard or sums
      into[name] = (into[name] or 0) + factor * count
    end
  end
  for name, sum in pairs(sums) do call('HINCRBY', K.counters, name, digits(sum)) end
end
