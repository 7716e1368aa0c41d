-- leased -> done. The links, the record, the items and the free slot are stored atomically.
--   ARGV    crawl id, then for each lease: the arguments of `read_ack`, record, the URL whose
--           earlier record it replaces, counters, entry for retry-failed, links for the
--           producer, task id, items, warnings (a line of "code example" for each), access
--           mark, `repeat_key`, claim to a text, next visit, groups
--   Result  the tokens of the leases that had already ended or expired
--include leases
--include links
--include failures
--include access
--include originals
--include visits

-- A request that is made again and again keeps only its latest record. The cursor of
-- `export --follow` may point at any record, so in a crawl that is followed they all stay;
-- with --revisit, until they are read.
local function keep_latest(repeat_key, position)
  local is_followed = call('HEXISTS', K.meta, 'followed') == 1
  if is_followed and call('EXISTS', K.visits) == 0 then return end
  local earlier = call('HGET', K.latest, repeat_key)
  if earlier and is_followed then
    supersede(earlier)
  elseif earlier then
    call('XDEL', K.records, earlier)
  end
  call('HSET', K.latest, repeat_key, position)
end

even_when_full()
local late = {}
while more() do
  local token = ARGV[taken + 1]
  local lease, age = read_ack()
  local record, replaces, counts, failure, found = text(), text(), text(), text(), text()
  local id, items, warnings, access, repeat_key = text(), text(), text(), text(), text()
  local claim, visit = text(), text()
  if lease then
    end_lease(lease, age)
    add_groups(true, true)
    counters(counts, 1)
    local position = record ~= '' and call('XADD', K.records, '*', 'r', record)
    if position and replaces ~= '' then call('HSET', K.replaced, replaces, position) end
    if position and repeat_key ~= '' then keep_latest(repeat_key, position) end
    if claim ~= '' then claim_text(claim) end
    if visit ~= '' then schedule(visit, position) end
    if access ~= '' then tally_access(lease.host, access) end
    if replaces ~= '' then clear_failed_redirect(id) end
    if failure ~= '' and visit == '' then  -- the next visit is the retry
      call('RPUSH', K.failed, failure)
      if string.find(failure, '^failed:callback=1 status:3') then
        call('HSET', K.failed_redirects, id, failure)
      end
    end
    if found ~= '' then call('XADD', K.found, '*', 'f', found) end
    -- The items of a failed page are kept apart, so that its next try can replace them.
    if replaces ~= '' then call('HDEL', K.failed_items, id) end
    if items ~= '' and failure ~= '' then
      call('HSET', K.failed_items, id, items)
    elseif items ~= '' then
      call('XADD', K.items, '*', 'i', items)
    end
    for code, example in string.gmatch(warnings, '(%S+) ([^\n]*)') do add_example(code, example) end
  else
    skip_groups()
    late[#late + 1] = token
  end
end
save()
return late
