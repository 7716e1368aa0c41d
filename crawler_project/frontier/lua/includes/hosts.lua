-- Each host's pace and health, and the index of hosts by the time they are ready.
--
--   busy, queued   its leases, and its tasks in the queue
--   full           1 while every slot is taken; 2 while it waits for a slot of its domain
--   next           no request starts before this time
--   listed         its score in the ready index, or 0
--   gate, pace     the lease whose request must start before another is given, and the
--                  delay that then begins
--   delay          its Crawl-delay
--   h, s           when the robots.txt of its http and its https origin was fetched
--   good           the latest task that worked, for probes
--   tally          what its pages were like (see access.lua); not empty once it was reached
--   domain         after a tab: its registrable domain (see domains.lua)
--   learnt         after another: its pace (see pace.lua), if it has refused a request lately
--
-- A host that is failing, held or being checked has a second line, its health:
--
--   fails          different pages that have failed in a row
--   probing        1 while only a probe may go out; 2 if the host has also been silent
--                  since the last `retry-failed` or new round
--   tries, since   failed host checks (robots fetches or probes), and when the first began
--   given_up       the origins that were given up: "h", "s" or both
--   given_up_at    when the latest of them was
--   error, why     what their tasks are recorded with; why the host is held
--include shard
--include pace

-- A score in the ready index is a time plus one of these. Hosts are served in this order:
--   CHECKED  those whose robots.txt has just come, so that pages start at once
--   0        those with no request in flight, or with a delay
--   BUSY     the others, so that slow hosts cannot take all of a worker's slots
local CHECKED, BUSY = $CHECKED, 2 * $CHECKED
-- The scores of a host with a task in quarantine, and of one that waits for a higher max-pages.
local URGENT, PARKED = 1, 9e13
local WAITING = '2'

local HOST = '^(%d+) (%d+) (%d) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%S*) (%S*) ?'
  .. '([^\t\n]*)\t?([^\t\n]*)\t?([^\n]*)\n?(.*)$'
local HEALTH = '^(%d+) (%d) (%d+) (%d+) (%a*) (%d+) ([^\n]*)\n(.*)$'

local hosts = {}

local function host_named(name)
  local host = hosts[name]
  if host then return host end
  local busy, queued, full, next, listed, pace, delay, h, s, gate, good, tally, domain, learnt, rest =
    string.match(call('HGET', K.hosts, name) or '0 0 0 0 0 0 0 0 0  ', HOST)
  host = {
    name = name, busy = busy + 0, queued = queued + 0, full = full, next = next + 0,
    listed = listed + 0, pace = pace + 0, delay = delay + 0, h = h, s = s, gate = gate, good = good,
    tally = tally, domain = domain, learnt = false,
    -- These are not stored. With them, the table is large enough from the start.
    listed_text = listed, score = false, started = 0, is_used = false, is_granted = false,
  }
  if learnt ~= '' then
    --include stored_pace
    host.learnt = read_pace(learnt)
  end
  if rest ~= '' then
    local fails, probing, tries, since, given_up, given_up_at, error, why =
      string.match(rest, HEALTH)
    host.health = {
      fails = fails + 0, probing = probing + 0, tries = tries + 0, since = since + 0,
      given_up = given_up, given_up_at = given_up_at + 0, error = error, why = why,
    }
  end
  hosts[name] = host
  return host
end

local function health_of(host)
  host.health = host.health or {
    fails = 0, probing = 0, tries = 0, since = 0,
    given_up = '', given_up_at = 0, error = '', why = '',
  }
  return host.health
end

local function ready_at(host)
  local held = host.health and host.next > now  -- listed even if empty, for `status`
  if host.gate ~= '' or host.full ~= '0' or (host.queued == 0 and not held) then return 0 end
  local score = host.score or (host.listed > 0 and host.listed) or now
  if score == URGENT or score == PARKED then return math.max(score, host.next) end
  local time = math.max(score % CHECKED, host.next)
  if score >= CHECKED and score < BUSY then return CHECKED + time end
  return host.busy > 0 and host.next <= now and BUSY + time or time
end

-- Whether the host's name has ever led to an address or an answer.
local function was_reached(host)
  return host.tally ~= '' or host.good ~= '' or host.h ~= '0' or host.s ~= '0'
end

-- Brings the ready index up to date with the hosts that have changed.
local function list_hosts()
  local listed, unlisted = {}, {}
  for name, host in pairs(hosts) do
    local score = ready_at(host)
    if score ~= host.listed then
      host.listed, host.listed_text = score, digits(score)
      if score == 0 then
        unlisted[#unlisted + 1] = name
      else
        listed[#listed + 1] = host.listed_text
        listed[#listed + 1] = name
      end
    end
    host.score = false
    local health = host.health
    if health and health.fails + health.probing + health.since == 0
        and health.given_up == '' and host.next <= now then
      host.health = nil
    end
  end
  if #listed > 0 then call('ZADD', K.ready, unpack(listed)) end
  if #unlisted > 0 then call('ZREM', K.ready, unpack(unlisted)) end
end

savers[#savers + 1] = function()
  list_hosts()
  local fields = {}
  for name, host in pairs(hosts) do
    local line = digits(host.busy) .. ' ' .. digits(host.queued) .. ' ' .. host.full .. ' '
      .. digits(host.next) .. ' ' .. host.listed_text .. ' ' .. digits(host.pace) .. ' '
      .. digits(host.delay) .. ' ' .. host.h .. ' ' .. host.s .. ' '
      .. host.gate .. ' ' .. host.good .. ' ' .. host.tally .. '\t' .. host.domain
    if host.learnt then
      --include stored_pace
      line = line .. '\t' .. pace_text(host.learnt)
    end
    local health = host.health
    if health then
      line = line .. string.format('\n%d %d %d %d %s %d ', health.fails, health.probing,
        health.tries, health.since, health.given_up, health.given_up_at)
        .. health.error .. '\n' .. health.why
    end
    fields[#fields + 1] = name
    fields[#fields + 1] = line
  end
  if #fields > 0 then call('HSET', K.hosts, unpack(fields)) end
end
