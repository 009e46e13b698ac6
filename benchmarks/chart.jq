# Draws an SVG of bars from the summaries of timing.sh, which must be slurped. $title goes on top.
def rounded: if . < 20 then (. * 10 | round) / 10 else round end;

(map(.p99) | max) as $longest
| (470 / $longest) as $scale
| (length * 28 + 70) as $height
| "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='\($height)' font-family='sans-serif'"
    + " font-size='14' fill='#1f2328'>",
  "<rect width='100%' height='100%' rx='6' fill='#fff'/>",
  "<text x='16' y='26' font-weight='bold'>\($title | @html)</text>",
  (to_entries[] | (.key * 28 + 42) as $y | .value
   | (if .side == "hutch" then "#1a7f37" else "#8c959f" end) as $colour
   | "<g transform='translate(120 \($y))'>",
     "  <text x='-10' y='15' text-anchor='end'>\(.side | @html)</text>",
     "  <rect width='\(.p99 * $scale | ceil)' height='20' fill='\($colour)' opacity='0.3'/>",
     "  <rect width='\(.median * $scale | ceil)' height='20' fill='\($colour)'/>",
     "  <text x='\(.p99 * $scale + 8 | ceil)' y='15'>\(.median | rounded)"
       + " <tspan fill='#656d76'>(\(.p99 | rounded))</tspan></text>",
     "</g>"),
  "<text x='16' y='\($height - 12)' font-size='12' fill='#656d76'>Milliseconds, clean-up included:"
    + " the median, and pale the 99th percentile. Shorter is better.</text>",
  "</svg>"
