# shellcheck shell=bash disable=SC2154  # The benchmark sets $work, its scratch directory.
# Collects and reports times. $work/times/WORK/SIDE has a number on each line. The names of our own
# sides begin with "hutch".

export LC_ALL=C

build_for_benchmark() {
  [[ -e build/CMakeCache.txt ]] || configure build -DHUTCH_BUILD_TESTS=OFF
  build build "$@"
}

# Makes sure that build/test-images has this built-in image.
need_image() {
  local images=(as_root build/bin/hutch --root build/test-images)
  [[ -n $("${images[@]}" images -q "$1") ]] || "${images[@]}" pull "$1"
}

# Puts the image `iperf` into $work/store.
build_iperf_image() {
  echo '{base: "hutch:base", packages: {apt: [iperf3]}}' >"$work/iperf.yaml"
  as_root build/bin/hutch --root "$work/store" build --config "$work/iperf.yaml" -t iperf
}

# record WORK SIDE <NUMBERS
record() {
  mkdir -p "$work/times/$1"
  cat >>"$work/times/$1/$2"
}

# time_turn WORK SIDE RUNS [HYPERFINE-ARGUMENT...] COMMAND
# $wrapper, if it is set, is a function that runs hyperfine, and whose own time does not count.
time_turn() {
  local hyperfine=(${wrapper:+"$wrapper"} hyperfine --shell none)
  if ! "${hyperfine[@]}" --style none --runs "$3" --export-json "$work/turn.json" "${@:4}" \
    2>/dev/null; then
    "${hyperfine[@]}" --runs 1 --show-output "${@:4}" >&2 || true
    die "$2 failed at $1"
  fi
  jq '.results[0].times[] * 1000' "$work/turn.json" | record "$1" "$2"
}

# profile TITLE RUNS COMMAND
# Prints the functions that the whole host spends most CPU time in, for each run.
profile() {
  local samples_per_ms=5
  echo "The host's CPU time for each $1, in ms:"
  perf record --quiet --all-cpus --event cpu-clock --freq $((samples_per_ms * 1000)) \
    --output "$work/perf.data" hyperfine --shell none --style none --runs "$2" "$3" 2>/dev/null
  perf report --quiet --input "$work/perf.data" --fields sample,symbol |
    awk -v each=$(($2 * samples_per_ms)) 'NR <= 12 { printf "  %6.2f %s %.70s\n", $1 / each, $2, $3 }'
}

# Prints a JSON object for each side of the work, the lowest median first.
summarize() {
  local file
  for file in "$work/times/$1"/*; do
    jq --slurp --arg side "${file##*/}" 'sort | {$side, runs: length,
      median: ((.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2),
      p99: .[length * 0.99 | ceil - 1]}' "$file"
  done | jq --slurp --compact-output 'sort_by(.median)[]'
}

# median_of WORK SIDE
median_of() {
  summarize "$1" | jq --slurp --exit-status --arg side "$2" '.[] | select(.side == $side).median'
}

report_heading() {
  heading "On Linux $(uname -r), with $(nproc) cores"
  printf '%-28s %5s %10s %10s   %s\n' '' runs median p99 "each of Hutch's medians over this one"
}

# report WORK TITLE
report() {
  local side count median p99 ratios
  echo "$2"
  summarize "$1" | jq --slurp --raw-output '
    def is_ours: .side | startswith("hutch");
    map(select(is_ours).median) as $ours
    | .[] | .median as $median
    | [.side, .runs, .median, .p99,
       (if is_ours then [] else $ours | map(. / $median * 1000 | round / 1000) end | join("  "))]
    | @tsv' | while IFS=$'\t' read -r side count median p99 ratios; do
    printf '  %-26s %5d %10.2f %10.2f   %s\n' "$side" "$count" "$median" "$p99" "$ratios"
  done
}
