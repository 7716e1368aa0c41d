-- For the local strategy. A worker's disk numbers its calls, and Redis keeps the answer
-- to the latest, so a worker that died before it could store an answer asks again and
-- gets the same one.
--   ARGV  disk, call number
--include shard

local disk, sequence = text(), text()
local last, last_answer = string.match(call('HGET', K.answers, disk) or '0 ', '^(%d+) (.*)$')
if last == sequence then return last_answer end

-- Counts tasks that are outside the shared queue, by where they are.
local function hold(place, count)
  if count == 0 then return end
  if call('HINCRBY', K.held, place, count) <= 0 then call('HDEL', K.held, place) end
  shard.moves = shard.moves + 1
end

local function answer(value)
  call('HSET', K.answers, disk, sequence .. ' ' .. value)
  save()
  return value
end
