-- Return the next groups of links whose level has come. They stay stored until level_done.lua.
--   ARGV    crawl id, worker, the level (-1: any), the most links
--   Result  members of `deeper`; none while another worker is queueing some
--include shard

-- Two workers that queue the same links do no harm. This time only saves them the work.
local RESERVED_FOR = 1000

local worker, level, most = text(), number(), number()
local reader, reader_ends, last_level =
  unpack(call('HMGET', K.meta, 'level_reader', 'level_reader:ends', 'level_read'))
if reader ~= worker and (tonumber(reader_ends) or 0) > now then return {} end

local groups = {}
local members = call('ZRANGEBYSCORE', K.deeper, level, level < 0 and '+inf' or level, 'LIMIT', 0, 200)
for _, member in ipairs(members) do
  if most <= 0 then break end
  groups[#groups + 1], most = member, most - string.match(member, '\n(%d+)')
end
if #groups == 0 then return groups end
even_when_full()
if tonumber(last_level) ~= level then call('UNLINK', K.deeper_seen) end
call('HSET', K.meta, 'level_reader', worker, 'level_reader:ends', now + RESERVED_FOR, 'level_read', level)
return groups
