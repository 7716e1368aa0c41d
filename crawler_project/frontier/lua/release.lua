-- leased -> queued, by the worker's own wish.
--   ARGV    crawl id, then each lease's ack
--include leases
--include queue

even_when_full()
while more() do
  local lease, age = read_ack()
  if lease then
    end_lease(lease, age)
    local purpose, context, line = subject_of(lease)
    if purpose == 'page' then requeue(lease.host, deaths_in(context), context, line) end
  end
end
save()
return {}
