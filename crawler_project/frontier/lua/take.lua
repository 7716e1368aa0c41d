-- Local strategy: a worker whose disk is empty takes tasks that are in transit, or asks for some.
--   ARGV    crawl id, disk, call number
--   Result  the tasks, or nothing
--include disk

local ASK_LASTS = 1000

-- The disk is empty, so reset its count, which can be too high if Redis has lost writes.
count_held(disk, -(tonumber(call('HGET', K.held, disk)) or 0))
local batch = call('LPOP', K.transit)
if not batch then
  if call('HLEN', K.held) > 0 then call('HSET', K.meta, 'hungry', now + ASK_LASTS) end
  save()
  return ''
end
local count, tasks = string.match(batch, '^(%d+) (.*)$')
count_held('transit', -count)
count_held(disk, count + 0)
return answer(tasks)
