"""A cycle model of Arm cores, for machines that have none. docs/internals/arm-model.md gives the method."""
