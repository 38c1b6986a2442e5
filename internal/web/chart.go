package web

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// chart is a line over time, laid out for the template's SVG.
type chart struct {
	Title, Latest string
	// Line and Area are lists of points.
	Line, Area string
	X, Y       []tick
}

type tick struct {
	At    float64
	Label string
}

type point struct{ seconds, value float64 }

// The plot's corners in the SVG's own units.
const plotLeft, plotRight, plotTop, plotBottom = 44, 388, 10, 160

func newChart(title string, points []point) chart {
	c := chart{Title: title}
	if len(points) < 2 {
		return c
	}
	span, highest := max(points[len(points)-1].seconds, 1), 1.0
	for _, p := range points {
		highest = max(highest, p.value)
	}
	step := roundStep(highest / 4)
	top := step * math.Ceil(highest/step)
	x := func(seconds float64) float64 { return math.Round(10*(plotLeft+(plotRight-plotLeft)*seconds/span)) / 10 }
	y := func(value float64) float64 { return math.Round(10*(plotBottom-(plotBottom-plotTop)*value/top)) / 10 }
	var line strings.Builder
	for _, p := range points {
		fmt.Fprintf(&line, "%g,%g ", x(p.seconds), y(p.value))
	}
	c.Line, c.Latest = line.String(), humanize.Comma(int64(points[len(points)-1].value+0.5))
	c.Area = fmt.Sprintf("%s%g,%d %g,%[3]d", c.Line, x(span), plotBottom, x(points[0].seconds))
	for value := 0.0; value <= top; value += step {
		c.Y = append(c.Y, tick{y(value), strings.ReplaceAll(humanize.SIWithDigits(value, 1, ""), " ", "")})
	}
	unit, name := 1.0, "s"
	for _, larger := range []tick{{60, "m"}, {3600, "h"}, {86400, "d"}} {
		if span >= 2*larger.At {
			unit = larger.At
			name = larger.Label
		}
	}
	for at := 0.0; at*unit <= span; at += roundStep(span / unit / 6) {
		c.X = append(c.X, tick{x(at * unit), fmt.Sprint(at, name)})
	}
	return c
}

// roundStep returns the first of 1, 2, 5, 10, 20 and so on that is at least so large.
func roundStep(least float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, digit := range []float64{1, 2, 5} {
			if digit*power >= least || math.IsNaN(least) {
				return digit * power
			}
		}
	}
}
