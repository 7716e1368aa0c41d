-- Grants leases. A lease is stored, and returned, as five lines:
--
--   host, purpose, context, task, and the numbers that `codec.unpack_lease` reads
--
--   ARGV  per host, per domain, delay, fetch robots.txt?, lease time (times in ms)
--include domains
--include shared_pace

local per_host, per_domain, delay = number(), number(), number()
local fetch_robots, lease_time = flag(), number()
local granted, deadlines, deadline = {}, {}, digits(shard.clock + lease_time)

-- For a lease that is sent a second time: no heartbeat has named it while its reply was lost.
local function renew(token)
  even_when_full()
  call('ZADD', K.deadlines, 'XX', deadline, token)
end

local function is_domain_full(host)
  local domain = domain_of(host)
  return domain and domain.busy >= per_domain
end

local function pace_of(host)
  return math.max(delay, host.delay, current_gap(host.learnt))
end

local function grant(token, host, purpose, context, line, facts, pace)
  if pace > 0 or purpose == 'robots' or purpose == 'probe' then
    host.gate, host.pace = token, pace
  elseif host.gate == '' then
    host.pace = 0
  end
  local lease = host.name .. '\n' .. purpose .. '\n' .. context .. '\n' .. line .. '\n'
    .. digits(pace) .. (was_reached(host) and ' 1 ' or ' 0 ') .. facts
  granted[#granted + 1] = token
  granted[#granted + 1] = lease
  deadlines[#deadlines + 1] = deadline
  deadlines[#deadlines + 1] = token
  count_slot(host, 1)
  host.started, host.is_granted, alive_until = now, true, now + lease_time
  shard.leased = shard.leased + 1
  return lease
end

-- A host that was given up is tried again after a while, or if that was before `reset_time`,
-- which `retry-failed` and a new round set.
local function expire_give_up(host, reset_time)
  local health = host.health
  if health and health.given_up ~= ''
      and health.given_up_at <= math.max(reset_time, now - $GIVEN_UP_FOR) then
    host.health = nil
  end
end

local function is_given_up(host, scheme)
  return host.health and string.find(host.health.given_up, scheme, 1, true)
end

-- Returns the purpose and the task of the host check that must come first at this origin, if any.
local function due_host_check(host, scheme, reset_time, fresh)
  if scheme == 'x' or is_given_up(host, scheme) then return nil end
  local line, health = scheme .. '/robots.txt', host.health
  if fetch_robots and host[scheme] + 0 <= math.max(reset_time, now - $ROBOTS_FRESH_FOR) then
    return 'robots', line
  elseif health and health.probing > 0 then
    local has_many = health.fails >= $MANY_PAGES
    if fresh and is_refusing(host) and not has_many then return nil end  -- it shows as much
    -- robots.txt is often free of a limit that holds for pages.
    local is_limited = is_refusing(host) and (health.fails > 0 or not fetch_robots)
    return 'probe', (has_many or is_limited) and host.good ~= '' and host.good or line
  end
end

local function grant_host_check(token, host, scheme, reset_time)
  local purpose, line = due_host_check(host, scheme, reset_time)
  if not purpose then return nil end
  local health = health_of(host)
  if health.since == 0 then health.since = now end
  local answered = host[scheme] + 0 > reset_time
  if purpose == 'probe' then answered = health.probing == 1 end
  local known = answered and 'answered' or host[scheme] ~= '0' and 'copy' or 'nothing'
  local facts = string.format('%s %d %d ', known, health.tries, now - health.since)
  return grant(token, host, purpose, '<0 ', line, facts, pace_of(host))
end

-- Leases a page or a download. At an origin that was given up, it carries the error.
local function grant_request(token, host, purpose, context, line, pace)
  local scheme = string.sub(line, 1, 1)
  if is_given_up(host, scheme) then
    return grant(token, host, purpose, context, line, '0 0 0 ' .. host.health.error, 0)
  end
  local facts = (host[scheme] or '0') .. ' 0 0 '
  return grant(token, host, purpose, context, line, facts, pace or pace_of(host))
end

savers[#savers + 1] = function()
  if #granted == 0 then return end
  call('HSET', K.leases, unpack(granted))
  call('ZADD', K.deadlines, unpack(deadlines))
end
