package main

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// plotCoverage draws a line for each run and judge.
func plotCoverage(path string, ours, theirs []judged) error {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = "Minutes from the first execution", "Distinct kernel PCs of the corpus"
	p.Add(plotter.NewGrid())
	p.Legend.YOffs = 1.6 * vg.Inch
	colours := []color.Color{color.RGBA{0, 114, 178, 255}, color.RGBA{213, 94, 0, 255}}
	for f, runs := range [][]judged{ours, theirs} {
		for _, judge := range judges {
			for i, r := range runs {
				line, err := plotter.NewLine(r.curve(judge))
				if err != nil {
					return err
				}
				line.Color = colours[f]
				if judge == "stock" {
					line.Dashes = []vg.Length{4, 3}
				}
				p.Add(line)
				if i == 0 {
					p.Legend.Add(fuzzers[f]+", replayed on the "+judge+" executor", line)
				}
			}
		}
	}
	return p.Save(8*vg.Inch, 4.5*vg.Inch, path)
}

func (j judged) curve(judge string) plotter.XYs {
	points := plotter.XYs{{}}
	for i, blocks := range j.by[judge].Blocks {
		if i+1 == len(j.Programs) || j.Programs[i+1].Seconds > j.Programs[i].Seconds {
			points = append(points, plotter.XY{X: j.Programs[i].Seconds / 60, Y: float64(blocks)})
		}
	}
	return points
}
