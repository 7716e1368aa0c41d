-- Learns a host's pace from the end of each request, as `Pace.note` in rules/pace.py does.
--include refusals

local function learn_gap(pace)
  local accepted, refused_gap, steady = pace.accepted, pace.refused_gap, pace.steady
  local average, is_run = math.max(0, pace.elapsed - pace.held / 2) / accepted, pace.refusals > 1
  local is_repeat = math.abs(average - pace.average) < $SAME_AVERAGE * average
    and (refused_gap > 0 or accepted <= $STEADY_ENOUGH)
  local by_average = is_run or is_repeat or refused_gap == 0
  if accepted <= steady then pace.too_short = refused_gap end
  local refused = math.max(refused_gap, math.min(pace.too_short, average))
  local enough = is_repeat and math.min(average, pace.average) or average
  local gap = $MARGIN * (by_average and enough or math.sqrt(average * refused))
  local most = math.max($STEADY_ENOUGH, $STEADY_FOR / math.max(gap, 1))
  if accepted < $LEAST_STEADY then
    gap = math.max(pace.gap, steady > $LEAST_STEADY and math.min(gap, pace.gap * 1.5) or gap)
    steady = steady * 2 / 3
  elseif is_run then
    steady = math.max(3 * steady, 2 * accepted)
    most = math.max(most, math.min(2 * accepted, 4 * $STEADY_ENOUGH))
  elseif accepted <= steady then
    steady = steady / 4
  elseif is_repeat or refused_gap > pace.gap * $SAME_LIMIT then
    steady = steady * 3
  end
  if accepted >= $LEAST_STEADY then pace.average = math.floor(average + 0.5) end
  pace.gap = math.min(math.max(math.ceil(gap), 1), $LONGEST_GAP)
  pace.steady = math.max($LEAST_STEADY, math.floor(math.min(steady, most)))
end

local function moved(average, value)
  return math.floor((3 * (average > 0 and average or value) + value + 2) / 4)
end

local function end_cycle(pace, age)
  pace.elapsed = math.max(0, pace.elapsed - age)
  local cost = refusal_cost(pace)
  if pace.steady == 0 or pace.refusals >= $MANY_REFUSALS then
    pace.gap, pace.steady, pace.credit = math.max(pace.gap, $FIRST_WAIT), $LEAST_STEADY, 0
  elseif pace.credit > 0 then
    local left = pace.credit + pace.accepted - cost * pace.refusals
    pace.credit = math.max(0, math.min(left, $MOST_CREDIT * cost))
    if pace.credit == 0 then pace.length, pace.duration = 0, 0 end
  elseif pace.refusals == 1 and pace.fastest > 0 and $NO_HELP * pace.fastest < pace.refused_gap then
    pace.gap, pace.steady, pace.fastest = pace.fastest, $LEAST_STEADY, 0
    pace.credit = $FIRST_CREDIT * cost
  else
    pace.length = moved(pace.length, 100 * pace.accepted)
    pace.duration = moved(pace.duration, pace.elapsed)
    local usual = math.ceil(100 * pace.duration / pace.length)
    pace.fastest = math.min(pace.fastest > 0 and pace.fastest or usual, usual)
    learn_gap(pace)
  end
  pace.accepted, pace.elapsed, pace.refusals = 0, age, 0
end

-- The request went out `age` ms ago, and its lease had this gap.
-- Returns for how long a refusal holds the host; 0 if it shows nothing new.
local function learn_pace(pace, state, age, gap, is_retry)
  if pace.ended_at > 0 then
    local most = math.max(pace.held, gap) + $IDLE
    pace.elapsed = pace.elapsed + math.min(math.max(0, now - pace.ended_at), most)
  end
  pace.ended_at = now
  local is_news = now - age >= pace.refused_at and (gap > 0 or pace.refusals == 0)
  if state == 'working' or state == 'answered' then
    if is_news and pace.refusals > 0 then end_cycle(pace, age) end
    pace.accepted = pace.accepted + 1
  elseif state == 'refusing' and is_news and not (is_retry and pace.has_fresh == 1) then
    if pace.refusals == 0 then pace.refused_gap = gap end
    pace.refusals, pace.refused_at = pace.refusals + 1, now
    local wait = math.max($FIRST_WAIT, math.floor(pace.refused_gap / 4))
      * $WAIT_FACTOR ^ math.min(pace.refusals - 1, 9)
    return math.floor(math.min(wait, is_retry and $LONGEST_WAIT_FOR_RETRY or $LONGEST_WAIT))
  end
  return 0
end
