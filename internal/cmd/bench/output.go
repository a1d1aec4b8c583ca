package bench

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/bench/render"
	"github.com/gpuci/gpuci/internal/document"
)

// output is where the result goes, and in what form.
type output struct {
	format    render.Format
	json, raw bool
	files     []string
	detail    render.Detail
}

func (o *output) define(flags *pflag.FlagSet) {
	flags.Var(parsed(&o.format, string(o.format), render.ParseFormat), "format", "`FORM` of the standard output: table, json, csv, raw or html")
	flags.BoolVar(&o.json, "json", false, "the same as --format json")
	flags.BoolVarP(&o.raw, "raw", "r", false, "the same as --format raw: tab-separated rows")
	flags.StringArrayVarP(&o.files, "output", "o", nil, "also write a `FILE`: .csv, .tsv, .html, .txt, or else JSON; may be repeated")
	flags.BoolVarP(&o.detail.Properties, "extra", "x", false, "add each card's properties, and every link, to the table")
	flags.BoolVarP(&o.detail.EveryChunk, "inspect", "i", false, "add every sampled chunk to the table")
	flags.BoolVar(&o.detail.Tuning, "tuning", false, "add the tuning pass's trials to the table")
}

// resolve settles the format. It also checks the files' folders now, so that a mistyped name does not waste a long run.
func (o *output) resolve(formatGiven, dryRun bool) error {
	for format, asked := range map[render.Format]bool{render.JSON: o.json, render.Raw: o.raw} {
		if asked && formatGiven && o.format != format {
			return errors.New("--format, --json and --raw ask for different forms: give one, and write others with -o")
		} else if asked {
			o.format, formatGiven = format, true
		}
	}
	wantsPage := o.format == render.HTML
	for _, file := range o.files {
		if err := checkFile(file); err != nil {
			return fmt.Errorf("--output: %q %w", file, err)
		}
		wantsPage = wantsPage || render.FormatOfFile(file) == render.HTML
	}
	if dryRun && wantsPage {
		return errors.New("--dry-run: a plan has no HTML form")
	}
	return nil
}

func checkFile(file string) error {
	if info, err := os.Stat(file); file == "" || (err == nil && info.IsDir()) {
		return errors.New("is not the name of a file")
	}
	if info, err := os.Stat(filepath.Dir(file)); err != nil || !info.IsDir() {
		return errors.New("is in a folder that does not exist")
	}
	return nil
}

func (o *output) writePlan(stdout io.Writer, plan *bandwidth.Plan) error {
	return o.write(stdout, func(format render.Format) ([]byte, error) { return render.Plan(plan, format) })
}

func (o *output) writeReport(stdout io.Writer, report *bandwidth.Report) error {
	return o.write(stdout, func(format render.Format) ([]byte, error) { return render.Report(report, format, o.detail) })
}

// write tries every destination. Files come first, because a closed pipe ends the process.
func (o *output) write(stdout io.Writer, as func(render.Format) ([]byte, error)) error {
	var errs []error
	for _, file := range o.files {
		data, err := as(render.FormatOfFile(file))
		if err == nil {
			err = document.WriteFile(file, data)
		}
		errs = append(errs, err)
	}
	data, err := as(o.format)
	if err == nil {
		_, err = stdout.Write(data)
	}
	return errors.Join(append(errs, err)...)
}
