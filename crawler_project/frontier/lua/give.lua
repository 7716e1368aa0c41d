-- Local strategy: move tasks from a busy worker's disk to the transit list, for an idle worker.
--   ARGV    crawl id, disk, call number, how many tasks, the tasks
--   Result  an empty text
--include disk

local count = number()
call('RPUSH', K.transit, count .. ' ' .. text())
call('HSET', K.meta, 'hungry', 0)
count_held(disk, -count)
count_held('transit', count)
return answer('')
