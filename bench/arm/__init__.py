"""A cycle model of Arm cores, for machines that have none. docs/arm-model.md gives the method."""
