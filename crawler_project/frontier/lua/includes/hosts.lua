-- Each host's pace and health, and the index of hosts by the time they are ready.
--
--   busy, queued   its leases, and its tasks in the queue
--   full           1 while every slot is taken
--   next           no request starts before this time
--   listed         its score in the ready index, or 0
--   gate, pace     the lease whose request must start before another is given, and the
--                  delay that then begins
--   delay          its Crawl-delay
--   h, s           when the robots.txt of its http and its https origin was fetched
--   good           the latest task that worked, for probes
--
-- A host in trouble has a second line:
--
--   fails          different pages that have failed in a row
--   probing        1 while only a probe may go out
--   tries, since   failed host checks, and when the first began
--   lost, lost_at  the origins that were given up ("h", "s" or both), and when
--   error, why     what their tasks are recorded with; why the host is held
--include shard

-- The score of a host whose tasks wait for a higher max-pages.
local PARKED = 9e13

local HOST = '^(%d+) (%d+) (%d) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%S*) (%S*)\n?(.*)$'
local TROUBLE = '^(%d+) (%d) (%d+) (%d+) (%a*) (%d+) ([^\n]*)\n(.*)$'

local hosts = {}

local function host_named(name)
  local host = hosts[name]
  if host then return host end
  local busy, queued, full, next, listed, pace, delay, h, s, gate, good, rest =
    string.match(call('HGET', K.hosts, name) or '0 0 0 0 0 0 0 0 0  ', HOST)
  host = {
    name = name, busy = busy + 0, queued = queued + 0, full = full, next = next + 0,
    listed = listed + 0, pace = pace, delay = delay, h = h, s = s, gate = gate, good = good,
  }
  if rest ~= '' then
    local fails, probing, tries, since, lost, lost_at, error, why = string.match(rest, TROUBLE)
    host.trouble = {
      fails = fails + 0, probing = probing + 0, tries = tries + 0, since = since + 0,
      lost = lost, lost_at = lost_at + 0, error = error, why = why,
    }
  end
  hosts[name] = host
  return host
end

local function trouble_of(host)
  host.trouble = host.trouble
    or { fails = 0, probing = 0, tries = 0, since = 0, lost = '', lost_at = 0, error = '', why = '' }
  return host.trouble
end

local function ready_at(host)
  local held = host.trouble and host.next > now  -- listed even if empty, for `status`
  if host.gate ~= '' or host.full == '1' or (host.queued == 0 and not held) then return 0 end
  return math.max(host.score or (host.listed > 0 and host.listed) or now, host.next)
end

savers[#savers + 1] = function()
  local fields, listed, unlisted = {}, {}, {}
  for name, host in pairs(hosts) do
    local score = ready_at(host)
    if score == 0 and host.listed > 0 then
      unlisted[#unlisted + 1] = name
    elseif score ~= host.listed then
      listed[#listed + 1] = string.format('%d', score)
      listed[#listed + 1] = name
    end
    local line = string.format('%d %d %s %d %d ', host.busy, host.queued, host.full, host.next, score)
      .. host.pace .. ' ' .. host.delay .. ' ' .. host.h .. ' ' .. host.s .. ' '
      .. host.gate .. ' ' .. host.good
    local t = host.trouble
    if t and (t.fails + t.probing + t.since > 0 or t.lost ~= '' or host.next > now) then
      line = line .. string.format('\n%d %d %d %d %s %d ', t.fails, t.probing, t.tries, t.since,
        t.lost, t.lost_at) .. t.error .. '\n' .. t.why
    end
    fields[#fields + 1] = name
    fields[#fields + 1] = line
  end
  if #fields > 0 then call('HSET', K.hosts, unpack(fields)) end
  if #listed > 0 then call('ZADD', K.ready, unpack(listed)) end
  if #unlisted > 0 then call('ZREM', K.ready, unpack(unlisted)) end
end
