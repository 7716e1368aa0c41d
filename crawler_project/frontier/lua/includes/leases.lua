-- Ends leases. A lease's token is a fencing token: once the lease has ended or expired,
-- a call that names the token changes nothing.
--include domains
--include shared_pace

-- The suffix of a stored lease that has given its host's slot back early.
local NO_SLOT = '\nno slot'

-- The tokens of the leases that this call has ended, as a list and as a set.
local ended, has_ended = {}, {}

local function find_lease(token)
  local stored = not has_ended[token] and call('HGET', K.leases, token)
  if not stored then return nil end
  local name = string.sub(stored, 1, string.find(stored, '\n', 1, true) - 1)
  local has_slot = string.sub(stored, -#NO_SLOT) ~= NO_SLOT
  return { token = token, host = host_named(name), stored = stored, has_slot = has_slot }
end

-- Returns the lease's purpose, context and task.
local function task_of(lease)
  return string.match(lease.stored, '\n(%a+)\n([^\n]*)\n([^\n]*)')
end

-- Starts the host's delay. The lease's request went out `age` ms ago (-1: it did not).
local function open_gate(lease, age)
  local host = lease.host
  if age >= 0 then host.started, host.is_used = math.max(host.started, now - age), true end
  if host.gate ~= lease.token then return end
  host.gate = ''
  local pace = math.max(host.pace, host.delay, current_gap(host.learnt))
  if age >= 0 and pace > 0 then
    host.next = math.max(host.next, now - age + stretched(pace))
  end
end

local function free_slot(lease, age)
  open_gate(lease, age)
  if not lease.has_slot then return end
  if lease.host.full ~= WAITING then lease.host.full = '0' end
  count_slot(lease.host, -1)
end

local function end_lease(lease, age)
  free_slot(lease, age)
  shard.leased, shard.moves = shard.leased - 1, shard.moves + 1
  ended[#ended + 1], has_ended[lease.token] = lease.token, true
end

-- Reads the arguments that every ack starts with, and updates the host's health:
--   token, ms since the request went out (-1: it did not), was the host reached?, then the
--   fields of `HostHealth`: state, good task, is any other set?, and if so: new page?,
--   probe at, hold in ms, why
-- Returns the lease, which the caller must end, and the age of its request.
local function read_ack()
  local token, age, reached, state, good, has_more = texts(6)
  local new_page, probe_at, hold, why = '0', '0', '0', ''
  if has_more == '1' then new_page, probe_at, hold, why = texts(4) end
  local lease = find_lease(token)
  age = age + 0
  if not lease then return nil end
  local host = lease.host
  if reached == '1' and host.tally == '' then host.tally = '0' end  -- see `was_reached`
  if state == 'refusing' and not host.learnt then
    --include stored_pace
    host.learnt = read_pace('')
  end
  local pace = age >= 0 and host.learnt
  if pace then
    --include learning
    local gap = string.match(lease.stored, '^[^\n]*\n%a+\n[^\n]*\n[^\n]*\n(%d+)') + 0
    local wait = learn_pace(pace, state, age, gap, new_page == '0')
    if state == 'refusing' and wait == 0 then new_page = '0' end
    if wait > hold + 0 then hold = wait end
    pace.held = math.max(hold + 0, host.next - now)
    if pace.accepted >= $FORGET_AFTER and current_gap(pace) == 0 then host.learnt = nil end
  end
  if state == 'working' then
    if good ~= '' then host.good = good end
    local health = host.health
    if health then
      if health.probing > 0 then health.tries, health.since = 0, 0 end
      health.fails, health.probing = 0, 0
    end
  elseif (state == 'failing' or state == 'refusing') and host.good ~= '' then
    local health = health_of(host)
    health.fails = health.fails + new_page
    if health.fails >= probe_at + 0 then health.probing = 1 end
  end
  if hold ~= '0' and now + hold > host.next then
    host.next, health_of(host).why = now + hold, why
  end
  return lease, age
end

savers[#savers + 1] = function()
  if #ended == 0 then return end
  call('HDEL', K.leases, unpack(ended))
  call('ZREM', K.deadlines, unpack(ended))
end
