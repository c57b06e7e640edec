"""The files that record an analysis. Each writer's libraries load only when it is used."""
