/** Takes user and host names out of what is meant to be shared. */
import { homedir, hostname, userInfo } from 'node:os';

const literal = (text: string) => text.replace(/[^\w]/g, '\\$&');

function userNames(): string[] {
  const { USER, LOGNAME, USERNAME } = process.env;
  const names = [USER, LOGNAME, USERNAME];
  try {
    names.push(userInfo().username);
  } catch {
    // A container's user may have no entry in the password file.
  }
  return names.filter((name): name is string => Boolean(name));
}

/** Names are replaced only within paths and addresses, since a user may be called `cuda` or `node`. */
export function redact(text: string): string {
  const home = homedir();
  const names = {
    user: userNames(),
    host: [hostname(), hostname().split('.')[0]!].filter(Boolean),
  };
  return text.replace(/[^\s"']*[\\/@][^\s"']*/g, (path) => {
    let result =
      home.length > 1
        ? path.replace(new RegExp(`(?<![\\w.-])${literal(home)}(?![\\w.-])`, 'g'), '~')
        : path;
    result = result.replace(/([\\/](?:home|Users)[\\/])[^\\/:]+/g, '$1USER');
    for (const [kind, list] of Object.entries(names)) {
      for (const name of list)
        result = result.replace(
          new RegExp(`(?<![A-Za-z\\d])${literal(name)}(?![A-Za-z\\d])`, 'g'),
          kind.toUpperCase(),
        );
    }
    return result;
  });
}
