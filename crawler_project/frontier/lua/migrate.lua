-- Format 1 -> format 2, for one shard. It only renames, so its time does not depend on
-- the size of the crawl. `frontier/migrations.py` declares its keys.
--   KEYS    meta, absent, the new producer key, then each old key and its new name
--   ARGV    is this the home shard?

local call = redis.call
local meta, absent, producer = KEYS[1], KEYS[2], KEYS[3]
if call('HGET', meta, 'format') ~= '1' then return 0 end
call('DEL', absent)  -- a full Redis lets a script go on that has begun with a deletion

local function rename_field(key, old, new)
  local value = call('HGET', key, old)
  if not value then return end
  call('HSET', key, new, value)
  call('HDEL', key, old)
end

for n = 4, #KEYS, 2 do
  if call('EXISTS', KEYS[n]) == 1 then call('RENAME', KEYS[n], KEYS[n + 1]) end
end
for _, field in ipairs(call('HKEYS', producer)) do
  local source = string.match(field, '^place:(.*)$')
  if source then rename_field(producer, field, 'cursor:' .. source) end
end
-- Every script of format 1 checks `id` first. Without it, an old worker writes nothing.
rename_field(meta, 'id', 'crawl')
rename_field(meta, 'amnesty', 'reset_time')
for _, suffix in ipairs({ '', ':ends', ':terms' }) do
  rename_field(meta, 'intake' .. suffix, 'seed_reader' .. suffix)
end
call('HSET', meta, 'format', 2, 'placement', 'host')
if ARGV[1] == '1' then call('HSET', meta, 'migrating', 1, 'migrated_from', 1) end
return 1
