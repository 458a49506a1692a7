# Joins the peers' lines (row, contestant, form, milliseconds, verdict) into a Markdown table of each
# contestant's fastest form. Segfold's times stand only if a peer's result agreed with its own.
BEGIN { FS = "\t"; columns = split("segfold relaxed cub torch jax", contestants, " ") }

NF != 5 { next }
!($1 in seen) { seen[$1] = 1; rows[++count] = $1 }
$5 == "differs" || $5 == "failed" { faults = faults "\n- " $1 ": " $2 ", " $3 ", " $5; next }
!(($1, $2) in best) || $4 + 0 < best[$1, $2] { best[$1, $2] = $4 + 0 }

function cell(row, who) { return (row, who) in best ? sprintf("%.3f", best[row, who]) : "" }

END {
  print "| Row | Segfold | Segfold, atomics allowed | CUB or Thrust | PyTorch | JAX | Speed-up | With atomics |"
  print "|---|--:|--:|--:|--:|--:|--:|--:|"
  for (i = 1; i <= count; i++) {
    row = rows[i]; line = "| " row; peer = 0
    for (c = 1; c <= columns; c++) {
      who = contestants[c]
      line = line " | " cell(row, who)
      if (c > 2 && (row, who) in best && (!peer || best[row, who] < peer)) peer = best[row, who]
    }
    if (!((row, "segfold") in best && (row, "cub") in best)) { print line " | | |"; continue }
    exact = peer / best[row, "segfold"]
    relaxed = (row, "relaxed") in best ? peer / best[row, "relaxed"] : exact
    printf "%s | %.2f | %.2f |\n", line, exact, relaxed
    exact_logs += log(exact); relaxed_logs += log(relaxed); compared++
  }
  if (compared) {
    printf "| Geometric mean of %d | | | | | | %.2f | %.2f |\n", compared,
           exp(exact_logs / compared), exp(relaxed_logs / compared)
  }
  if (faults) print "\nForms that failed, or whose result differs from Segfold's default:\n" faults
}
