-- Tallies whether each host lets the crawl in, for the warning `blocked`. A tally is:
--
--   round, answers, those that were no redirect, those that were refusals,
--   and a majority vote on the answers' signatures: by how many one leads, and which
--include hosts
--include counters

local TALLY = '^(%d+) (%d+) (%d+) (%d+) (%d+) (%S+)$'

local function how_blocked(answers, pages, refusals, lead)
  if refusals * 2 > pages then
    return ': most requests got HTTP 401, 403 or a challenge page'
  elseif lead >= $SAME_PAGES and lead * 2 > answers then
    return ': most URLs gave one and the same page or redirect'
  end
end

-- `mark` is the round, and what `rules.access.mark_of` returns.
local function tally_access(host, mark)
  local round, kind, signature = string.match(mark, '(%d+) (%a+) (%S+)')
  local tallied, answers, pages, refusals, lead, leader = string.match(host.tally, TALLY)
  if tallied ~= round then answers, pages, refusals, lead = 0, 0, 0, 0 end
  answers, pages, refusals, lead = answers + 0, pages + 0, refusals + 0, lead + 0
  local before = how_blocked(answers, pages, refusals, lead)

  answers = answers + 1
  if kind ~= 'redirect' then pages = pages + 1 end
  if kind == 'refused' then refusals = refusals + 1 end
  if lead == 0 then leader = signature end
  lead = math.max(0, lead + (signature == leader and signature ~= '-' and 1 or -1))
  host.tally = round .. ' ' .. digits(answers) .. ' ' .. digits(pages) .. ' ' .. digits(refusals) .. ' '
    .. digits(lead) .. ' ' .. leader

  local after = how_blocked(answers, pages, refusals, lead)
  if before == after then return end
  --include warnings
  if before then remove_example('blocked', host.name .. before) end
  if after then add_example('blocked', host.name .. after) end
  counters('warning:blocked=1', (after and 1 or 0) - (before and 1 or 0))
end
