-- leased -> delayed.
--   ARGV    crawl id, then for each lease: the arguments of `read_ack`, ms to wait (-1: until
--           a worker that has the spider asks), context, task
--   Result  an empty list
--include leases
--include queue

even_when_full()
while more() do
  local lease, age = read_ack()
  local wait, context, line = number(), text(), text()
  if lease then
    end_lease(lease, age)
    local entry = table.concat({ lease.token, lease.host.name, context, line }, '\n')
    call('ZADD', K.delayed, wait < 0 and DEFERRED or now + wait, entry)
    shard.delayed = shard.delayed + 1
  end
end
save()
return {}
