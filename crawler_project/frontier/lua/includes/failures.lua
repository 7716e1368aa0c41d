-- The entries of failed tasks, as `_failure` in acks.py makes them.
--include counters
--include warnings

-- Takes back what a failure added to the counters and the warnings.
-- Returns its host, context and task.
local function take_back(entry)
  local counts, examples, name, context, line =
    string.match(entry, '^([^\t\n]*)([^\n]*)\n[^\n]*\n([^\n]*)\n([^\n]*)\n(.*)$')
  counters(counts, -1)
  counters((string.gsub(counts, '%S+', '$TAKEN_BACK%0')), 1)
  for code, example in string.gmatch(examples, '\t(%S+) ([^\t]*)') do remove_example(code, example) end
  return name, context, line
end

-- A callback failed on a redirect, and the chain has come back to that request, as through
-- a cookie gate. The redirect now counts as fetched, or `retry-failed` would double its items.
local function clear_failed_redirect(id)
  local entry = call('HGET', K.failed_redirects, id)
  if not entry then return end
  call('HDEL', K.failed_redirects, id)
  if call('LREM', K.failed, -1, entry) == 0 then return end
  take_back(entry)
  counters('fetched=1 ' .. string.match(entry, 'status:%d+=1'), 1)
end
