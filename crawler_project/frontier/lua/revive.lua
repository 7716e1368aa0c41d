-- failed -> queued, for the oldest few failures.
--   ARGV    crawl id, how many
--   Result  how many were queued
--include queue
--include failures

local entries = call('LRANGE', K.failed, 0, number() - 1)
for _, entry in ipairs(entries) do
  unless_full()
  local name, context, line = take_back(entry)
  requeue(host_named(name), 0, context, line)
end
call('LTRIM', K.failed, #entries, -1)
save()
return #entries
