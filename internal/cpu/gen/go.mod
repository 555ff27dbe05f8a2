module github.com/runnel-ml/runnel/internal/cpu/gen

go 1.26
