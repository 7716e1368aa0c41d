-- Lease one of a host's slots for a download that is not in the queue, such as a pipeline's.
--   ARGV    crawl id, the arguments of grants.lua, token, host and domain, task,
--           is it part of another host's check?, may it pass its domain's limit?
--   Result  the ms to wait before the request, and the lease, which may be for the robots
--           fetch or the probe that must come first; or only the ms after which to ask again
--include grants

-- The lease is given this long before the host is ready, so that queued pages do not
-- always get there first.
local AHEAD, BUSY_POLL = 300, 20

local token, host, line, for_check = text(), host_given(text()), text(), flag()
local beyond_domain = flag()
local wait = math.max(0, host.next - now)

-- If this call is a repeat, because its reply was lost, return the same lease.
local lease = call('HGET', K.leases, token)
if lease then return { wait, lease } end

local paused, reset_time = unpack(call('HMGET', K.meta, 'paused', 'reset_time'))
if paused == '1' then return { AHEAD } end
if wait > AHEAD then return { math.min(wait - AHEAD, 1000) } end
-- The checks of two hosts may redirect to each other, so neither waits long for the other.
local since = host.health and host.health.since or 0
local goes_ahead = for_check and host.gate ~= '' and since > 0 and now - since > $CHECK_WAIT
if not goes_ahead and (host.gate ~= '' or host.busy >= per_host) then return { BUSY_POLL } end
if not (goes_ahead or beyond_domain) and is_domain_full(host) then return { BUSY_POLL } end

even_when_full()
if host.learnt and host.queued == 0 then host.learnt.has_fresh = 1 end
reset_time = tonumber(reset_time) or 0
expire_give_up(host, reset_time)
lease = goes_ahead and grant(token, host, 'download', '<0 ', line, '0 0 0 ', 0)
  or not for_check and grant_host_check(token, host, string.sub(line, 1, 1), reset_time)
  or grant_request(token, host, 'download', '<0 ', line)
if host.busy >= per_host and host.full ~= WAITING then host.full = '1' end
save()
return { wait, lease }
