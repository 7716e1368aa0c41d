-- For the local strategy. Each disk queue numbers its calls, and Redis keeps the answer to
-- the latest. A worker that died before it stored an answer repeats the call, and gets the
-- same answer.
--   ARGV  disk, call number
--include shard

local disk, sequence = text(), text()
local last, last_answer = string.match(call('HGET', K.answers, disk) or '0 ', '^(%d+) (.*)$')
if last == sequence then return last_answer end

-- Counts tasks that are outside the shared queue, by their location: a disk, or "transit".
local function count_held(location, count)
  if count == 0 then return end
  if call('HINCRBY', K.held, location, count) <= 0 then call('HDEL', K.held, location) end
  shard.moves = shard.moves + 1
end

local function answer(value)
  call('HSET', K.answers, disk, sequence .. ' ' .. value)
  save()
  return value
end
