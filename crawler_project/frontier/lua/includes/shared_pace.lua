-- Each host's pace over all crawls in this Redis. A crawl applies its own limit and delay to
-- everybody's requests, and crawls that must wait take turns.
--
-- The hash `pace` is shared by the crawls. A host's field has a part for each that uses it:
--
--   crawl        its id
--   busy         its requests in flight
--   started      when the latest of them went out, as far as is known
--   starting     0 if that is known; 1 if one is about to go out, and its worker will say when;
--                2 if one may be, and its worker says so only at the end
--   since, till  while it waits for a turn: since when, and when it loses its place
--   limit        while it waits: its limit, or 1 if it has a delay
--
-- The field of a crawl's id, after a space, has the time until which its workers count as alive.
-- The hash is renamed to `old_pace` every ten minutes, so what nobody uses is soon forgotten.
--include hosts

local SHARED_FOR, STARTS_WITHIN = 600000, $STARTS_WITHIN
-- A crawl that waits asks again this many ms later for each one ahead of it.
local TURN_STEP, LONGEST_STEP, KEEPS_PLACE = 10, 200, 300
local PART = '(%x+) (%d+) (%d+) (%d) (%d+) (%d+) (%d+);'
-- The usual field: that of one crawl, which does not wait.
local ONE_PART = '^(%x+) %d+ (%d+) %d 0 0 0;$'

local uses, is_alive = {}, {}
-- Set by a script that grants or renews leases.
local alive_until

local function read_shared(field, found)
  return found or call('HGET', K.pace, field) or call('HGET', K.old_pace, field) or ''
end

local function has_workers(id)
  if is_alive[id] == nil then is_alive[id] = (tonumber(read_shared(' ' .. id)) or 0) > now end
  return is_alive[id]
end

local function read_use(name, found)
  local use = { started = 0, since = 0, till = 0, limit = 0 }
  local field = read_shared(name, found)
  uses[name] = use
  local only_id, only_start = string.match(field, ONE_PART)
  if only_id == crawl_id then
    use.started = only_start + 0
    return use
  end
  for id, busy, started, starting, since, till, limit in string.gmatch(field, PART) do
    if id == crawl_id then
      use.started = started + 0
      if since ~= '0' and till + 0 > now then
        use.since, use.till, use.limit = since + 0, till + 0, limit + 0
      end
    else
      local part = { id = id, busy = busy + 0, started = started + 0, starting = starting,
        since = till + 0 > now and since + 0 or 0, till = till, limit = limit + 0 }
      if part.busy > 0 and not has_workers(id) then part.busy, part.starting = 0, '0' end
      use[#use + 1] = part
    end
  end
  return use
end

-- Returns how many more requests the other crawls leave to this one. With none, it gets a place
-- among those that wait, and the second result is the ms after which it must ask again.
local function shared_room(host, limit, pace)
  local use = uses[host.name] or read_use(host.name)
  if #use == 0 or host.name == '' then return math.huge end
  local busy, ahead, behind, least, ready = host.busy, 0, 0, limit, 0
  local gap = pace > 0 and stretched(pace)
  for _, other in ipairs(use) do
    busy = busy + other.busy
    if other.since > 0 and (use.since == 0 or other.since < use.since
        or (other.since == use.since and other.id < crawl_id)) then
      ahead, least = ahead + 1, math.min(least, other.limit)
    elseif other.since > 0 then
      behind = behind + 1
    end
    if gap then
      local latest = other.starting == '1' and now or other.started
      ready = math.max(ready, latest + gap + (other.starting == '2' and STARTS_WITHIN or 0))
    end
  end
  local room = (gap and ahead > 0 or ready > now) and 0 or least - busy - ahead
  if room > 0 then return math.max(1, room - behind) end
  local wait = math.min(TURN_STEP * (ahead + 1), LONGEST_STEP)
  wait = math.max(wait, math.min(ready - now, 1000))
  use.since, use.till = use.since > 0 and use.since or now, now + wait + KEEPS_PLACE
  use.limit, host.is_used = gap and 1 or limit, true
  return 0, wait
end

-- Of the crawls that neither use the host nor wait, only one that used it last matters.
local function other_parts(host, use)
  local parts, last = {}, { started = math.max(use.started, host.started) - 1 }
  for _, other in ipairs(use) do
    if other.started > last.started then last = other end
  end
  for _, other in ipairs(use) do
    if other.busy > 0 or other.since > 0 or other == last then
      parts[#parts + 1] = string.format('%s %d %d %s %d %d %d;', other.id, other.busy,
        other.started, other.starting, other.since, other.till, other.limit)
    end
  end
  return table.concat(parts)
end

-- Stores this crawl's part for each host that has `is_used` set.
savers[#savers + 1] = function()
  local unread, fields = {}, {}
  for name, host in pairs(hosts) do
    if host.is_used and not uses[name] then unread[#unread + 1] = name end
  end
  if #unread > 0 then
    for n, found in ipairs(call('HMGET', K.pace, unpack(unread))) do read_use(unread[n], found) end
  end
  for name, host in pairs(hosts) do
    local use = uses[name]
    if host.is_used then
      local starting = host.gate ~= '' and ' 1 ' or host.busy > 0 and host.pace == 0 and ' 2 ' or ' 0 '
      local turn = (host.is_granted or use.since == 0) and '0 0 0'
        or string.format('%d %d %d', use.since, use.till, use.limit)
      fields[#fields + 1] = name
      fields[#fields + 1] = crawl_id .. ' ' .. digits(host.busy) .. ' '
        .. digits(math.max(use.started, host.started)) .. starting .. turn .. ';'
        .. (#use > 0 and other_parts(host, use) or '')
    end
  end
  if alive_until then
    fields[#fields + 1] = ' ' .. crawl_id
    fields[#fields + 1] = digits(alive_until)
  end
  if #fields > 0 and call('HSET', K.pace, unpack(fields)) == #fields / 2 then
    call('PEXPIRE', K.pace, 2 * SHARED_FOR)  -- it may be new
  end
end
