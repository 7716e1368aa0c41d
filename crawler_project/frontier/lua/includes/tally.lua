-- The counts of the closing account, given as "fetched=1 cut:scope=3".
--include shard

local sums = {}

local function tally(counts, sign)
  for name, count in string.gmatch(counts, '([^ =]+)=(%S+)') do
    local into = shard[name] and shard or sums
    into[name] = (into[name] or 0) + sign * count
  end
end

savers[#savers + 1] = function()
  for name, sum in pairs(sums) do call('HINCRBY', K.tally, name, sum) end
end
