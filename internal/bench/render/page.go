package render

import (
	"bytes"
	_ "embed"
	"html/template"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

//go:embed page.html
var pageSource string

// page returns one file that has no script and fetches nothing.
func page(report *bandwidth.Report) ([]byte, error) {
	layout, err := template.New("page").Funcs(template.FuncMap{
		"causes": causes, "coverage": coverage, "charts": charts, "matrices": matrices, "routes": routes,
		"memoryGrid": memoryGrid, "tuningGrid": tuningGrid, "propertyGrid": propertyGrid,
		"skippedGrid": skippedGrid, "linkGrid": linkGrid,
	}).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = layout.Execute(&out, report)
	return out.Bytes(), err
}
