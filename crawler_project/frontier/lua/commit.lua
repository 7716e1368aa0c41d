-- leased -> done. The links, the record and the free slot land together or not at all.
--   ARGV    crawl id, then for each lease: its ack, record, the URL whose earlier
--           record it replaces, counters, entry for retry-failed, links for the producer, groups
--   Result  the tokens that came too late
--include leases
--include links
--include counters

even_when_full()
local late = {}
while more() do
  local token = ARGV[taken + 1]
  local lease, age = read_ack()
  local record, replaces, counts, failure, found = text(), text(), text(), text(), text()
  if lease then
    end_lease(lease, age)
    add_groups(true)
    counters(counts, 1)
    if record ~= '' then
      local id = call('XADD', K.records, '*', 'r', record)
      if replaces ~= '' then call('HSET', K.replaced, replaces, id) end
    end
    if failure ~= '' then call('RPUSH', K.failed, failure) end
    if found ~= '' then call('XADD', K.found, '*', 'f', found) end
  else
    skip_groups()
    late[#late + 1] = token
  end
end
save()
return late
