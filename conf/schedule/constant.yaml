# η at every step
_target_: pipeline.core.schedules.Constant
