# No penalty, so λ makes no extra trials
_target_: pipeline.core.penalties.none.NoPenalty
