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

local crawl_id, shard = stored[1], {}
for i = 1, #COUNTERS do
  local count = tonumber(stored[i + 1]) or 0
  stored[i + 1], shard[COUNTERS[i]] = count, count
end

-- An include that buffers its writes adds a function here, and `save` calls it.
local savers = {}
-- False once they are written, and in a script that is joined to a later one (see scripts.py).
local may_save = true

local function save()
  if not may_save then return end
  may_save = false
  for i = 1, #savers do savers[i]() end
  local changed = {}
  for i = 1, #COUNTERS do
    local count = shard[COUNTERS[i]]
    if count ~= stored[i + 1] then
      changed[#changed + 1] = COUNTERS[i]
      changed[#changed + 1] = digits(count)
    end
  end
  if #changed > 0 then call('HSET', K.meta, unpack(changed)) end
end
