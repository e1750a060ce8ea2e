/** Makes the command line from the command definitions. */

import { Argument, InvalidArgumentError, Option, Command as Program } from 'commander';
import type { Command, Parameter } from '../../runtime/command.ts';
import { flagOf } from '../../runtime/parameters.ts';
import { packageVersion } from '../../system/paths.ts';
import { COMMANDS, type CommandName, GROUPS } from '../commands.ts';
import { MCP_COMMAND } from '../mcp/command.ts';

function parse(
  { type, choices, min = Number.NEGATIVE_INFINITY }: Parameter,
  text: string,
  earlier: unknown,
) {
  if (choices && !choices.includes(text))
    throw new InvalidArgumentError(`Use one of: ${choices.join(', ')}.`);
  if (type === 'list') return [...((earlier as string[] | undefined) ?? []), text];
  if (type === 'string') return text;
  const value = text.trim() ? Number(text) : Number.NaN;
  if (
    !(value >= min) ||
    !(type === 'integer' ? Number.isSafeInteger(value) : Number.isFinite(value))
  ) {
    throw new InvalidArgumentError(
      `Use a ${type === 'integer' ? 'whole ' : ''}number${Number.isFinite(min) ? ` from ${min} up` : ''}.`,
    );
  }
  return value;
}

function addCommand(
  parent: Program,
  word: string,
  isDefault: boolean,
  definition: Command,
  rest: string[],
  choose: (input: Record<string, unknown>) => void,
): Program {
  const command = parent.command(word, { isDefault }).description(definition.summary);
  const entries = Object.entries(definition.parameters);
  const readers = entries.map(([key, parameter]): [string, () => unknown] => {
    const {
      type,
      help,
      positional,
      required,
      choices,
      value = choices?.join('|') ?? key,
    } = parameter;
    if (parameter.afterDashes) {
      const [first] = command.registeredArguments;
      command.usage(
        `[options] ${first!.required ? `<${first!.name()}...>` : `[${first!.name()}]`} [-- ${key}...]`,
      );
      return [key, () => (rest.length ? rest : undefined)];
    }
    if (positional) {
      const name = type === 'list' ? `${value}...` : value;
      const index = command.registeredArguments.length;
      command.addArgument(new Argument(required ? `<${name}>` : `[${name}]`, help));
      return [
        key,
        () =>
          command.processedArgs[index]?.length === 0 ? undefined : command.processedArgs[index],
      ];
    }
    const option = new Option(
      type === 'flag'
        ? flagOf(key)
        : `${parameter.short ? `-${parameter.short}, ` : ''}${flagOf(key)} <${value}${parameter.variadic ? '...' : ''}>`,
      help,
    ).makeOptionMandatory(required ?? false);
    if (type !== 'flag') option.argParser((text, earlier) => parse(parameter, text, earlier));
    command.addOption(option);
    const given = () => command.getOptionValue(option.attributeName());
    return [key, option.negate ? () => !given() || undefined : given];
  });
  return command
    .option('--json', 'Print one JSON document')
    .addHelpText(
      'after',
      `\nExamples:\n${definition.examples.map((example) => `  ${example}`).join('\n')}`,
    )
    .action(() => choose(Object.fromEntries(readers.map(([key, read]) => [key, read()]))));
}

/** `rest` is the words after `--`. `current` gives the command that parsing reached, for an error's schema and hint. */
export function buildProgram(
  rest: string[],
  choose: (name: CommandName | 'mcp', input: Record<string, unknown>) => void,
) {
  const program = new Program('kw')
    .description('Check, benchmark, profile and tune CUDA kernels.')
    .version(packageVersion())
    .exitOverride()
    .configureOutput({ outputError: () => {} })
    .configureHelp({
      subcommandTerm: (command) =>
        `${command.name()} ${command.usage().replace('[options]', '').trim()}`,
    })
    .addHelpText(
      'after',
      '\nExample:\n  kw bench gemm\n\nExit status: 0 fine, 1 a verdict went against you, 2 bad usage or input, 3 this machine cannot do it.',
    );
  const reached: string[] = [];
  const note = (_: Program, command: Program) => void reached.push(command.name());
  program.hook('preSubcommand', note);
  for (const [name, definition] of Object.entries<Command>({ ...COMMANDS, mcp: MCP_COMMAND })) {
    const [first, second] = name.split(' ') as [string, string?];
    let parent = program;
    if (second) {
      const group = GROUPS[first]!;
      parent =
        program.commands.find((command) => command.name() === first) ??
        program
          .command(first)
          .description(group.summary)
          .addHelpText('after', `\nExample:\n  ${definition.examples[0]}`)
          .hook('preSubcommand', note);
    }
    addCommand(
      parent,
      second ?? first,
      second !== undefined && GROUPS[first]?.default === second,
      definition,
      rest,
      (input) => choose(name as CommandName, input),
    );
  }
  return { program, current: () => reached.join(' ') };
}
