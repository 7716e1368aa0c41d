-- For the local strategy. Each disk queue numbers its round trips, and Redis keeps the answers
-- to the latest. A worker that died before it stored them repeats the calls, and gets the same.
--   ARGV  disk, call number: that of the round trip, and after its first call ".1", ".2"...
--include shard

local disk = text()
local sequence, part = string.match(text(), '^(%d+)(.*)$')
local last, last_answer = string.match(call('HGET', K.answers, disk .. part) or '0 ', '^(%d+) (.*)$')
if last == sequence then return last_answer end

-- Counts tasks that are outside the shared queue, by their location: a disk, or "transit".
local function count_held(location, count)
  if count == 0 then return end
  if call('HINCRBY', K.held, location, count) <= 0 then call('HDEL', K.held, location) end
  shard.moves = shard.moves + 1
end

local function answer(value)
  call('HSET', K.answers, disk .. part, sequence .. ' ' .. value)
  save()
  return value
end
