-- Store the result of a robots fetch or of a probe, and end its lease.
--   ARGV    crawl id, then for each lease: the arguments of `read_ack`, result ("answered",
--           "kept", "silent" or "given-up"), robots.txt or error, Crawl-delay in ms
--   Result  an empty list
--include leases

even_when_full()
while more() do
  local lease, age = read_ack()
  local result, content, delay = text(), text(), number()
  if lease then
    local purpose, _, line = task_of(lease)
    local host, scheme = lease.host, string.sub(line, 1, 1)
    local health = health_of(host)
    if result == 'silent' then
      health.tries = health.tries + 1
    else
      health.tries, health.since, host.score = 0, 0, CHECKED + now
      if purpose == 'probe' then
        health.probing = 0
        if line == host.good then health.fails = 0 end
      end
    end
    if result == 'given-up' then
      local both = purpose == 'probe' or health.given_up ~= ''
      health.given_up, health.given_up_at, health.error = both and 'hs' or scheme, now, content
    elseif result == 'kept' then
      local reset_time = tonumber(call('HGET', K.meta, 'reset_time')) or 0
      local stamp = math.max(reset_time + 1, now - $ROBOTS_FRESH_FOR + $ROBOTS_KEPT_FOR)
      if content == 'no answer' and host[scheme] + 0 <= reset_time then
        health.probing, health.fails = 2, $MANY_PAGES
      end
      host[scheme] = digits(stamp)
    elseif result == 'answered' and purpose == 'robots' then
      -- The two origins of a host share its pace, so the longer Crawl-delay counts.
      local alone = host[scheme == 'h' and 's' or 'h'] == '0'
      host[scheme], host.delay = digits(now), alone and delay or math.max(delay, host.delay)
      if content == '' then
        call('HDEL', K.robots, scheme .. host.name)
      else
        call('HSET', K.robots, scheme .. host.name, content)
      end
    end
    end_lease(lease, age)
  end
end
save()
return {}
