-- Local strategy: part of a busy worker's queue sets out for an idle one.
--   ARGV    crawl id, disk, call number, how many tasks, the tasks
--include disk

local count = number()
call('RPUSH', K.transit, count .. ' ' .. text())
call('HSET', K.meta, 'hungry', 0)
hold(disk, -count)
hold('transit', count)
return answer('')
