-- The end of a robots fetch, or of a probe of a host that has been failing.
--   ARGV    crawl id, then for each lease: its ack, result, robots.txt or error, Crawl-delay
--include leases

even_when_full()
while more() do
  local lease, age = read_ack()
  local result, content, delay = text(), text(), number()
  if lease then
    local purpose, _, line = subject_of(lease)
    local host, scheme = lease.host, string.sub(line, 1, 1)
    local trouble = trouble_of(host)
    if result == 'silent' then
      trouble.tries = trouble.tries + 1
    else
      trouble.tries, trouble.since = 0, 0
      if purpose == 'probe' then
        trouble.probing = 0
        if line == host.good then trouble.fails = 0 end
      end
    end
    if result == 'given-up' then
      local both = purpose == 'probe' or trouble.lost ~= ''
      trouble.lost, trouble.lost_at, trouble.error = both and 'hs' or scheme, now, content
    elseif result == 'answered' and purpose == 'robots' then
      -- The two origins of a host share its pace, so the longer Crawl-delay counts.
      local alone = host[scheme == 'h' and 's' or 'h'] == '0'
      host[scheme], host.delay = now, alone and delay or math.max(delay, host.delay + 0)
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
