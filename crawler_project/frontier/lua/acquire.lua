-- Lease one of a host's slots for a download that is not in the queue, such as a pipeline's.
--   ARGV    crawl id, the arguments of grants.lua, token, host and domain, task,
--           is it part of another host's check?, may it pass its domain's limit?,
--           for the browser: is the host of its page's site ("own") or not ("other")?
--   Result  the ms to wait before the request, and the lease, which may be for the robots
--           fetch or the probe that must come first; or only the ms after which to ask again
--include grants

-- The lease is given this long before the host is ready, so that queued pages do not
-- always get there first.
local AHEAD, BUSY_POLL = 300, 20
-- A page in the browser waits no longer than this for a host of another site.
local PATIENCE = 5000

local token, host, line, for_check = text(), host_given(text()), text(), flag()
local beyond_domain, browser = flag(), text()
local scheme, wait = string.sub(line, 1, 1), math.max(0, host.next - now)

local paused, reset_time = unpack(call('HMGET', K.meta, 'paused', 'reset_time'))
reset_time = tonumber(reset_time) or 0

-- The delay spaces pages, and not what a page loads in the browser. A hold, a learnt pace and a
-- host check apply to that too.
local longest_delay = stretched(math.max(delay, host.delay))
local is_held = host.health and host.health.why ~= '' and wait > 0
local is_undelayed = browser ~= '' and wait <= longest_delay and not is_held
  and current_gap(host.learnt) == 0 and not due_host_check(host, scheme, reset_time)
if is_undelayed then wait = 0 end
local is_failing = host.health and host.health.tries > 0 and (wait > 0 or host.gate ~= '')
local is_left_out = browser == 'other' and (is_failing or wait > PATIENCE)
if is_left_out then wait = 0 end

-- If this call is a repeat, because its reply was lost, return the same lease.
local lease = call('HGET', K.leases, token)
if lease then
  renew(token)
  return { wait, lease }
end

if paused == '1' then return { AHEAD } end
if is_left_out then
  even_when_full()
  lease = grant(token, host, 'download', '<0 ', line, '0 0 0 connection: its host is failing or held', 0)
  save()
  return { 0, lease }
end
if wait > AHEAD then return { math.min(wait - AHEAD, 1000) } end
-- The checks of two hosts may redirect to each other, so neither waits long for the other.
local since = host.health and host.health.since or 0
local goes_ahead = for_check and host.gate ~= '' and since > 0 and now - since > $CHECK_WAIT
local is_gated = host.gate ~= '' and not is_undelayed
if not goes_ahead and (is_gated or host.busy >= per_host) then return { BUSY_POLL } end
if not (goes_ahead or beyond_domain) and is_domain_full(host) then return { BUSY_POLL } end

even_when_full()
if not for_check then  -- that has a slot of another host, which others may be waiting for
  local _, again = shared_room(host, per_host, is_undelayed and 0 or pace_of(host))
  if again then
    save()
    return { again }
  end
end
if host.learnt and host.queued == 0 then host.learnt.has_fresh = 1 end
expire_give_up(host, reset_time)
lease = goes_ahead and grant(token, host, 'download', '<0 ', line, '0 0 0 ', 0)
  or not for_check and grant_host_check(token, host, scheme, reset_time)
  or grant_request(token, host, 'download', '<0 ', line, is_undelayed and 0)
host.started = now + wait
if host.busy >= per_host and host.full ~= WAITING then host.full = '1' end
save()
return { wait, lease }
