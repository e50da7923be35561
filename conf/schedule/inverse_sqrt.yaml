# η / √t at update t
_target_: pipeline.core.schedules.InverseSqrt
