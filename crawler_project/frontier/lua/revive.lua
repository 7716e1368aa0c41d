-- failed -> queued, for the oldest few failures.
--   ARGV    crawl id, how many
--   Result  how many were queued
--include queue
--include counters
--include warnings

local entries = call('LRANGE', K.failed, 0, number() - 1)
for _, entry in ipairs(entries) do
  -- `_failure` in acks.py makes the entry.
  local counts, examples, name, context, line =
    string.match(entry, '^([^\t\n]*)([^\n]*)\n[^\n]*\n([^\n]*)\n([^\n]*)\n(.*)$')
  call('HSETNX', K.meta, 'part', 0)  -- a full Redis refuses this, before anything is changed
  counters(counts, -1)
  for code, example in string.gmatch(examples, '\t(%S+) ([^\t]*)') do remove_example(code, example) end
  requeue(host_named(name), 0, context, line)
end
call('LTRIM', K.failed, #entries, -1)
save()
return #entries
