-- (new) -> queued. Testing the fingerprint and queueing the task are one step.
--   ARGV    crawl id, for work in flight?, remember the fingerprints?, part, counters, groups
--   Result  how many were new
-- A call with a part number above 0 is done only once. The producer needs that when it does
-- not use the seen set.
--include links
--include counters

if flag() then even_when_full() end
local remember, part = flag(), number()
if part > 0 then
  if part <= tonumber(call('HGET', K.meta, 'part') or 0) then return 0 end
  call('HSET', K.meta, 'part', part)
else
  unless_full()
end
counters(text(), 1)
local added = add_groups(remember)
save()
return added
