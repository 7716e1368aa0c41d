-- leased -> done. The links, the record, the items and the free slot are stored atomically.
--   ARGV    for each lease: the arguments of `read_ack`, record, counters, access mark, links
--           for the producer, items, a count and that many details (see commit_detailed.lua), groups
--include leases
--include links
--include access

-- Returns the tokens of the leases that had already ended or expired.
local function commit_pages(store_details)
  local late = {}
  even_when_full()
  while more() do
    local token = ARGV[taken + 1]
    local lease, age = read_ack()
    local record, counts, access, found, items, count = texts(6)
    local details = count ~= '0' and { texts(count + 0) }
    if lease then
      end_lease(lease, age)
      add_groups(true, true)
      counters(counts, 1)
      local position = record ~= '' and call('XADD', K.records, '*', 'r', record)
      if access ~= '' then tally_access(lease.host, access) end
      if found ~= '' then call('XADD', K.found, '*', 'f', found) end
      if items ~= '' then call('XADD', K.items, '*', 'i', items) end
      if details then store_details(position, unpack(details)) end
    else
      skip_groups()
      late[#late + 1] = token
    end
  end
  save()
  return late
end
