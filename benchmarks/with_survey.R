# Rake with the survey package. Arguments: folder, rows, tolerance and each variable's level count.
# The folder has the codes and the shares, and gets the weights.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(arguments[2])
levels <- as.integer(arguments[-(1:3)])
path <- function(name) file.path(arguments[1], name)
codes <- matrix(readBin(path("codes"), "integer", rows * length(levels)), rows)
shares <- split(readBin(path("shares"), "double", sum(levels)), rep(seq_along(levels), levels))
table <- as.data.frame(lapply(as.data.frame(codes), factor))
margins <- Map(function(name, own) {
  setNames(data.frame(seq_along(own) - 1, rows * own), c(name, "Freq"))
}, names(table), shares)
design <- survey::svydesign(~1, weights = rep(1, rows), data = table)
control <- list(maxit = 1000, epsilon = as.numeric(arguments[3]))
time <- system.time(raked <- survey::rake(design, lapply(names(table), reformulate), margins, control))
writeBin(as.vector(weights(raked)), path("weights"))
cat(time[["elapsed"]])
