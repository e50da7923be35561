# At most η, halved until the step descends. Full batch only.
_target_: pipeline.core.schedules.Backtracking
