-- Local strategy: a worker whose disk is empty takes tasks that are in transit, or asks for some.
--   ARGV    crawl id, disk, call number
--   Result  the tasks, or nothing
--include disk

local ASK_LASTS = 1000

-- The disk knows best: its count can be too high if Redis has lost writes.
hold(disk, -(tonumber(call('HGET', K.held, disk)) or 0))
local parcel = call('LPOP', K.transit)
if not parcel then
  if call('HLEN', K.held) > 0 then call('HSET', K.meta, 'hungry', now + ASK_LASTS) end
  save()
  return ''
end
local count, tasks = string.match(parcel, '^(%d+) (.*)$')
hold('transit', -count)
hold(disk, count + 0)
return answer(tasks)
