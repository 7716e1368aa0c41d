-- The shard's counters. The first argument of every script that includes this is the
-- crawl's id: a worker of a crawl that was reset or lost must write nothing.
--include args

local COUNTERS = {
  'discovered', 'queued', 'delayed', 'leased',
  'owed',      -- queued tasks that have already been counted against max-pages
  'deeper',    -- links that wait for their level, and are not yet counted as discovered
  'spent',     -- tasks counted against max-pages
  'refunded',  -- those of them for which no request was made
  'moves',     -- grows with every change, so that two snapshots can be compared
  'seen', 'buckets', 'chunks',
  'clock',     -- the time by which leases expire; heartbeat.lua advances it
}

local stored = call('HMGET', K.meta, 'crawl', unpack(COUNTERS))
if stored[1] ~= text() then
  return redis.error_reply('GONE the crawl is not there')
end

local shard, before = {}, {}
for i, name in ipairs(COUNTERS) do
  before[i] = tonumber(stored[i + 1]) or 0
  shard[name] = before[i]
end

-- An include that buffers its writes adds a function here, and `save` calls it.
local savers = {}

local function save()
  for _, saver in ipairs(savers) do saver() end
  local changed = {}
  for i, name in ipairs(COUNTERS) do
    if shard[name] ~= before[i] then
      changed[#changed + 1] = name
      changed[#changed + 1] = shard[name]
    end
  end
  if #changed > 0 then call('HSET', K.meta, unpack(changed)) end
end
