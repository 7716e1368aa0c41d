-- Like commit.lua, for pages that may have these details: the URL whose earlier record it
-- replaces, entry for retry-failed, task id, the items of a failed page, warnings (a line of
-- "code example" for each), `repeat_key`, claim to a text, next visit.
--include commits
--include failures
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

local function store_details(position, replaces, failure, id, items, warnings, repeat_key, claim, visit)
  if position and replaces ~= '' then call('HSET', K.replaced, replaces, position) end
  if position and repeat_key ~= '' then keep_latest(repeat_key, position) end
  if claim ~= '' then claim_text(claim) end
  if visit ~= '' then schedule(visit, position) end
  if replaces ~= '' then clear_failed_redirect(id) end
  if failure ~= '' and visit == '' then  -- the next visit is the retry
    call('RPUSH', K.failed, failure)
    if string.find(failure, '^failed:callback=1 status:3') then
      call('HSET', K.failed_redirects, id, failure)
    end
  end
  -- The items of a failed page are kept apart, so that its next try can replace them.
  if replaces ~= '' then call('HDEL', K.failed_items, id) end
  if items ~= '' then call('HSET', K.failed_items, id, items) end
  for code, example in string.gmatch(warnings, '(%S+) ([^\n]*)') do add_example(code, example) end
end

return commit_pages(store_details)
