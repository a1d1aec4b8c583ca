// Command tool stands for the project's own Go code.
package main

func main() {}
