-- leased -> queued, for leases that a worker gives back. A lease for anything but a page
-- only ends.
--   ARGV    crawl id, then for each lease: the arguments of `read_ack`
--   Result  an empty list
--include leases
--include queue

even_when_full()
while more() do
  local lease, age = read_ack()
  if lease then
    end_lease(lease, age)
    local purpose, context, line = task_of(lease)
    if purpose == 'page' then requeue(lease.host, deaths_in(context), context, line) end
  end
end
save()
return {}
