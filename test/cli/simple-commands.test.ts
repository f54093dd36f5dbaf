import { Command } from "commander";
import { expect, test } from "vitest";
import { addSimpleCommands } from "../../src/tools/cli/remote/simple-commands.ts";
import { answerLines } from "../../src/tools/cli/remote/wording.ts";

test("each command that is made from an endpoint has help for its options, and none for paging", () => {
  const program = new Command();
  addSimpleCommands(program);
  const options = program.commands.flatMap((group) => [group, ...group.commands]).flatMap((each) => each.options);
  expect(options.map(({ long }) => long)).toContain("--grace");
  expect(options.filter(({ long, description }) => !description || long === "--after")).toEqual([]);
});

test("an answer with no wording of its own gets a line for each field", () => {
  expect(answerLines("beginBackup", { id: "b1", sizes: { teams: 2 } }, {}, [])).toEqual(['id: "b1"', "sizes.teams: 2"]);
});
