-- The slots that all hosts of a registrable domain share. A domain is stored only while it
-- has one of these:
--
--   busy      its hosts' slots that are taken
--   waiting   its hosts that are ready, but for a slot of the domain
--
-- Such a host leaves the ready index, so that no lease call meets it again. It is kept in
-- `waiting_hosts`, sorted by its bytes, until a slot comes free:
--
--   domain \n the time since which it is ready, or zeros if it goes first \n host
--include hosts

local domains = {}

local function domain_of(host)
  local name = host.domain
  if name == '' then return nil end
  local domain = domains[name]
  if not domain then
    local stored, busy, waiting = call('HGET', K.domains, name) or '0 0', 0, 0
    if stored ~= '0 0' then busy, waiting = string.match(stored, '(%d+) (%d+)') end
    domain = { name = name, stored = stored, busy = busy + 0, waiting = waiting + 0 }
    domains[name] = domain
  end
  return domain
end

-- Lua has no public suffix list, so a caller names a host as "host domain".
local function host_given(text)
  local space = string.find(text, ' ', 1, true) or #text + 1
  local name, domain = string.sub(text, 1, space - 1), string.sub(text, space + 1)
  local host = host_named(name)
  if host.domain == '' and domain ~= '' then
    host.domain = domain
    if host.busy > 0 then domain_of(host).busy = domain_of(host).busy + host.busy end
  end
  return host
end

local function wait_for_domain(host)
  local domain, listed = domain_of(host), host.listed
  local goes_first = listed == URGENT or (listed >= CHECKED and listed < BUSY)
  local since = goes_first and 0 or (listed > 0 and listed < PARKED) and listed % CHECKED or now
  call('ZADD', K.waiting_hosts, 0, string.format('%s\n%014d\n%s', domain.name, since, host.name))
  host.full, domain.waiting = WAITING, domain.waiting + 1
end

-- Puts waiting hosts back in the ready index, until `slots` of them can start a request.
local function wake_hosts(domain, slots)
  while slots > 0 and domain.waiting > 0 do
    local from = domain.name .. '\n'
    local entry = call('ZRANGEBYLEX', K.waiting_hosts, '[' .. from, '(' .. from .. '~', 'LIMIT', '0', '1')[1]
    local since, name = string.match(entry, '\n(%d+)\n(.*)$')
    local host = host_named(name)
    call('ZREM', K.waiting_hosts, entry)
    host.full, host.score = '0', since + 0 > 0 and since + 0 or CHECKED + now
    domain.waiting = domain.waiting - 1
    if host.gate == '' and host.next <= now then slots = slots - 1 end
  end
end

-- Takes a slot of the host and of its domain, or with -1 gives it back.
local function count_slot(host, change)
  host.busy, host.is_used = host.busy + change, true
  local domain = domain_of(host)
  if not domain then return end
  domain.busy = domain.busy + change
  if change < 0 and domain.waiting > 0 then wake_hosts(domain, 1) end
end

savers[#savers + 1] = function()
  local fields, idle = {}, {}
  for name, domain in pairs(domains) do
    local line = digits(domain.busy) .. ' ' .. digits(domain.waiting)
    if line ~= domain.stored and line == '0 0' then
      idle[#idle + 1] = name
    elseif line ~= domain.stored then
      fields[#fields + 1] = name
      fields[#fields + 1] = line
    end
  end
  if #fields > 0 then call('HSET', K.domains, unpack(fields)) end
  if #idle > 0 then call('HDEL', K.domains, unpack(idle)) end
end
