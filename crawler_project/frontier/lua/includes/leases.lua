-- Ack a lease. Its token is the fence: once the lease is gone, by whatever way,
-- a call that names the token changes nothing.
--include hosts

local ended = {}

local function find_lease(token)
  local stored = call('HGET', K.leases, token)
  if not stored then return nil end
  local name = string.sub(stored, 1, string.find(stored, '\n', 1, true) - 1)
  return { token = token, host = host_named(name), stored = stored }
end

-- Returns the lease's purpose, context and task.
local function subject_of(lease)
  return string.match(lease.stored, '\n(%a+)\n([^\n]*)\n([^\n]*)')
end

-- The lease's request went out `age` ms ago (or never, if that is negative).
local function open_gate(lease, age)
  local host = lease.host
  if host.gate ~= lease.token then return end
  host.gate = ''
  local pace = math.max(host.pace + 0, host.delay + 0)
  if age >= 0 and pace > 0 then
    host.next = math.max(host.next, now - age + math.ceil(pace * $PACE_FACTOR) + $PACE_EXTRA)
  end
end

local function end_lease(lease, age)
  open_gate(lease, age)
  lease.host.busy, lease.host.full = lease.host.busy - 1, '0'
  shard.leased, shard.moves = shard.leased - 1, shard.moves + 1
  call('HDEL', K.leases, lease.token)
  ended[#ended + 1] = lease.token
end

-- Reads: token, age, health, good task, new page?, probe at, hold, why.
-- Returns the lease, which the caller must end, and the age of its request.
local function read_ack()
  local lease, age = find_lease(text()), number()
  local health, good, new_page, probe_at, hold, why = text(), text(), text(), text(), text(), text()
  if not lease then return nil end
  local host = lease.host
  if health == 'working' then
    if good ~= '' then host.good = good end
    local trouble = host.trouble
    if trouble then
      if trouble.probing == 1 then trouble.tries, trouble.since = 0, 0 end
      trouble.fails, trouble.probing = 0, 0
    end
  elseif health == 'failing' and host.good ~= '' then
    local trouble = trouble_of(host)
    trouble.fails = trouble.fails + new_page
    if trouble.fails >= probe_at + 0 then trouble.probing = 1 end
  end
  if hold ~= '0' and now + hold > host.next then
    host.next, trouble_of(host).why = now + hold, why
  end
  return lease, age
end

savers[#savers + 1] = function()
  if #ended > 0 then call('ZREM', K.deadlines, unpack(ended)) end
end
