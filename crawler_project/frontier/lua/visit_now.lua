-- scheduled -> queued, before their time.
--   ARGV    crawl id, the pages' ids
--   Result  how many were queued
--include due_visits

local names = queue_visits({ unpack(ARGV, 2) })
save()
return #names
