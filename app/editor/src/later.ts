// What is fetched only once it is needed: when a Python file is opened, or files are dropped.

export { pythonLanguage } from "@codemirror/lang-python";
export { default as ignore } from "ignore";
